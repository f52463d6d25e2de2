"""Running the processes of an arm: alone, by turns, or watched, with none left behind."""
