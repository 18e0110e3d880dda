def nested(record):
    """The record with its dotted names as nested objects, as shippers write them."""
    tree = {}
    for name, value in record.items():
        *above, last = name.split(".")
        branch = tree
        for key in above:
            branch = branch.setdefault(key, {})
        branch[last] = value
    return tree
