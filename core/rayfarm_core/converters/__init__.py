"""Converts other programs' whole scenes to the scene format. `interface` has the contract."""
