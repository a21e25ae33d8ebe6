"""Finding where in a whole image its labelled texts stand, when nobody has drawn their boxes."""
