"""Small simulations that each decide one statement of the two papers, at fixed parameters."""
