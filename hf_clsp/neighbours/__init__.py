"""Find each row's nearest neighbours, keep them, and spread beliefs along them."""
