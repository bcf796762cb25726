"""How long each customer will stay, what they will spend, and how many will leave."""
