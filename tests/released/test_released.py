"""What a release saved must go on opening. `model_1` is a made-up shop in format 1; never make it anew."""

from pathlib import Path

import tablekin


def test_a_model_of_format_1_keeps_its_keys_rules_and_what_it_learned():
    made = tablekin.load(Path(__file__).with_name("model_1")).sample()
    customers, products, orders = made["customers"].set_index("id"), made["products"].set_index("id"), made["orders"]
    assert (len(customers), len(products), made["regions"].label.tolist()) == (400, 40, ["North", "South"])
    assert customers.email.str.contains("@").all()
    assert (orders.day >= orders.customer.map(customers.joined)).all()
    assert (orders.total == orders.quantity * orders["product"].map(products.price)).all()

    ages = customers.groupby("retired").age.mean()  # by the seq2seq engine
    assert ages[True] > ages[False] + 20
    quantities = orders.groupby(orders.customer.map(customers.retired)).quantity.mean()  # by the rows engine
    assert quantities[True] < quantities[False] - 1
