# The schema of `sources.club`. It uses every key and every kind of format 1, and the short ways to write them.
tables:
  regions:
    primary_key: code
    synthesize: false
  rooms:
    primary_key: code
    synthesize: false
  branches:
    primary_key: id
    foreign_keys:
      - {columns: head, parent: staff}
      - {columns: room, parent: rooms}
    unique: room
    protect: false
  staff:
    primary_key: id
    foreign_keys:
      - {columns: branch, parent: branches}
      - {columns: manager, parent: staff}
    distinct: [id, manager]
  members:
    primary_key: [id]
    foreign_keys:
      - {columns: [region], parent: regions, parent_columns: [code]}
    unique: [email]
    where: age >= 18
    fraction: 0:0.95
    drop: [shoe_size]
    derive: {decade: age // 10}
    rules:
      - email LIKE '%@%'
      - id > 0
      - spent = COALESCE(SUM(orders.total), 0)
      - COUNT(orders) <= allowed
      - SUM(subscriptions.amount) <= credit
    columns: {id: id, email: pii, motto: text, age: numerical, retired: boolean, joined: datetime, tier: categorical}
  products:
    primary_key: id
  orders: &of_a_member
    primary_key: id
    subject: members
    foreign_keys:
      - {columns: member, parent: members}
      - {columns: product, parent: products}
    sort_by: day
    drop_invalid_rows: true
    ignore_rules: total > products.cost
    rules:
      - day >= members.joined
      - total = quantity * products.price
  gifts:
    <<: *of_a_member
    foreign_keys:
      - {columns: giver, parent: members}
      - {columns: taker, parent: members}
      - {columns: bought_in, parent: orders}
    distinct: [[giver, taker]]
    sort_by: []
    ignore_rules: []
    rules: amount > 0
  seasons:
    primary_key: [year, team]
    entity: team
    sort_by: year
    columns: {year: numerical, team: categorical}
  passes:
    primary_key: [member, year]
    foreign_keys:
      - {columns: member, parent: members}
      - {columns: [year, team], parent: seasons}
    sort_by: year
  subscriptions:
    foreign_keys: {columns: member, parent: members}
    unique: [[member, year]]
    sort_by: year
  readings:
    entity: meter
    sort_by: day
    unique: [[meter, day]]
