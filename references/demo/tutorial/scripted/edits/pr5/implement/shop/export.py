import csv

from .money import euros


def write_csv(orders, file):
    writer = csv.writer(file, delimiter=";", lineterminator="\n")
    writer.writerow(["id", "date", "total"])
    for order in orders:
        if order["status"] != "cancelled":
            writer.writerow([order["id"], order["date"], euros(order["cents"])])
