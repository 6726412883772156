"""The central limit theorems: with the data held fixed, the law of H(T), M and V as the horizon T grows."""
