from datetime import date


def since(orders, day):
    return [order for order in orders if date.fromisoformat(order["date"]) >= day]
