"""Does the posterior concentrate at the truth as one sample grows?"""
