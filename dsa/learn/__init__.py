"""Learning: `core` and `trust` serve any task, `postfault` and `prefault` are the two, and `tasks` names them."""
