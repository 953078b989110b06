"""What starts runs when nobody is looking: the jobs, the daily schedule and the sensor."""
