"""Reads what legacy sources declare: functions, registrations, OpMakers, argument mappings."""
