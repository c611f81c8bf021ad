"""One module or package for each model format. `importers.registry` lists them."""
