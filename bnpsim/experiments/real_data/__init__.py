"""An illustration on real data: each model beside Kaplan-Meier, which also shows the sensitivity to the prior."""
