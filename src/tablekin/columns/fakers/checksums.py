"""The check digits of card numbers, IBANs and product numbers: testing real ones, and setting made ones.

Luhn's algorithm, ISO 7064 mod 97-10 and EAN-13, each in one pass over the positions.
"""

import re

import numpy as np


def passes_luhn_check(text: str) -> bool:
    digits = [int(digit) for digit in reversed(re.findall(r"\d", text))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def set_luhn_digit(letters: np.ndarray) -> None:
    """`letters` is (positions, rows), and its last digit is still 0."""
    places = np.flatnonzero((letters[:, 0] >= ord("0")) & (letters[:, 0] <= ord("9")))[::-1]
    digits = letters[places] - ord("0")
    digits[1::2] = 2 * digits[1::2] - 9 * (digits[1::2] > 4)
    letters[places[0]] = ord("0") + -digits.sum(axis=0, dtype=np.int64) % 10


def passes_iban_check(text: str) -> bool:
    moved = re.findall("[A-Z0-9]", text[4:] + text[:4])[:40]
    return int("0" + "".join(str(int(character, 36)) for character in moved)) % 97 == 1


def set_iban_digits(letters: np.ndarray) -> None:
    """ISO 13616: with its first four characters moved to the end and A read as 10, an IBAN is 1 modulo 97."""
    rest = np.zeros(letters.shape[1], np.int64)
    for codes in np.roll(letters, -4, axis=0):
        if codes[0] != ord(" "):
            rest = np.where(codes <= ord("9"), rest * 10 + (codes - 48), rest * 100 + ((codes | 32) - 87)) % 97
    letters[2:4] = np.array(np.divmod(98 - rest, 10)) + ord("0")


def set_ean_digit(letters: np.ndarray) -> None:
    """`letters` is (13, rows), all digits."""
    digits = (letters[:12] - ord("0")).astype(np.int64)
    letters[12] = ord("0") + -(digits[::2].sum(axis=0) + 3 * digits[1::2].sum(axis=0)) % 10
