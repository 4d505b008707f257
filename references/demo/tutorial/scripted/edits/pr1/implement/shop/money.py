def euros(cents):
    return str(cents / 100)
