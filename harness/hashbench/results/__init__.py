"""Result files, and tables made from them."""
