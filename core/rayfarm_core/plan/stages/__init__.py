"""The stages that integrators are made of. Each defines its tasks, and how a worker runs them."""
