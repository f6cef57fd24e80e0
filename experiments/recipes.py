race = recipe = None
