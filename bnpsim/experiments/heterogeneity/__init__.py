"""Unobserved groups bend the hazard of the whole population. Does a mixture recover its density?"""
