"""Are the coefficients of the proportional hazards models as good as Cox's, with and without ties?"""
