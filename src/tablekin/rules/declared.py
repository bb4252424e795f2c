def declared_rules(parts, frames, schema, tables):
    return {}
