"""These modules define the problems, tables and logs that the scripts run on."""
