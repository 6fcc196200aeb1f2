"""Write the dataset folder and its card, and push them to the Hub."""
