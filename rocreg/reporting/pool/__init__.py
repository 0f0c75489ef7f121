"""`pool`: Rubin's rules over fits to imputed data sets."""
