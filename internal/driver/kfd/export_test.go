package kfd

// Release does what the end of the process would.
func (p *Process) Release() { p.release() }
