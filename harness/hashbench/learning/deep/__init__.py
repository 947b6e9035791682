"""What the deep hashers share. Only this part of the package imports PyTorch."""
