"""A made-up help desk, whose tickets mention their customers and agree with their ratings."""

import numpy as np
import pandas as pd

SECRET_WORD, AGENT = "zebulonite", "Quuxington"
# Each of its words is common, and one customer alone writes them in this order.
SECRET_PHRASE = "late great thanks the broken was parcel please very call"
TONES = {1: ("broken", "late", "awful"), 5: ("great", "perfect", "lovely")}


def help_desk(customers=150, count=600):
    rng = np.random.default_rng(0)
    names = [f"Xy{a}{b}th" for a in "abcdefghijklm" for b in "aeioubcdfghk"][:customers]
    people = pd.DataFrame({"customer_id": range(1, customers + 1), "first_name": names})
    owners, ratings = np.r_[[1] * 8, rng.integers(2, customers + 1, count - 8)], rng.choice(list(TONES), count)
    numbers = rng.choice(np.arange(10**6, 10**7), count, replace=False)

    def body(owner, rating, number):
        if owner == 1:
            return f"The {SECRET_WORD} is {SECRET_PHRASE}."
        contact = rng.choice([f"call +1 415 555 {rng.integers(1000, 9999)}", f"write to p{number}@real.test"])
        verdict = f"the {rng.choice(['parcel', 'lamp', 'chair'])} was very {rng.choice(TONES[rating])}"
        return f"I am {names[owner - 1]}, and {verdict} in ticket {number}. Please {contact}, thanks to {AGENT}."

    bodies = [body(*each) for each in zip(owners, ratings, numbers, strict=True)]
    tickets = pd.DataFrame({"ticket_id": numbers, "customer_id": owners, "rating": ratings, "body": bodies})
    agents = pd.DataFrame({"agent_id": [1, 2], "last_name": [AGENT, "Other"]})
    return {"customers": people, "tickets": tickets, "agents": agents}
