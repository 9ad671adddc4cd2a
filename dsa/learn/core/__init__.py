"""What both tasks share: examples, networks, losses and the training loop."""
