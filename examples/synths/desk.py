"""A help desk for ticket.yml to call. `python examples/synths/desk.py` serves it on port 5001."""

import uvicorn
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

app = FastAPI(title="Help desk")


class Customer(BaseModel):
    id: int
    name: str


class NewTicket(BaseModel):
    title: str
    customer_id: int


class Ticket(NewTicket):
    id: int


CUSTOMERS = {"ann@example.com": Customer(id=7, name="Ann")}
tickets: list[Ticket] = []


@app.get("/customers/{email}")
def get_customer(email: str) -> Customer:
    if email not in CUSTOMERS:
        raise HTTPException(404, "There is no such customer.")
    return CUSTOMERS[email]


@app.post("/tickets", status_code=201)
def file_ticket(new: NewTicket) -> Ticket:
    tickets.append(Ticket(id=len(tickets) + 1, **new.model_dump()))
    return tickets[-1]


if __name__ == "__main__":
    uvicorn.run(app, port=5001)
