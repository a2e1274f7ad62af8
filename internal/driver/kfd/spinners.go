package kfd

func (d *Driver) demoteSpinners() {}
