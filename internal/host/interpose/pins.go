package interpose

// HIP pins pageable memory for a copy, and may pin it for the next copy before it has unpinned it.
// Where the driver has no page migration, as softwave's has not, libhsakmt keeps a record of each
// address and size, and cannot unpin an address that has two. The runtime then aborts or leaks.
// It does find a record by its GPU address, so the functions here unpin by that.

const unlockName = "hsa_amd_memory_unlock"

// pins is the locks that start at one host address. An unlock does not say which of them it
// means, so each GPU address stays mapped until the last.
type pins struct {
	locks   int
	longest uint64
	held    map[uint64]int // how many references the runtime has to each GPU address
}

// lock stands in for a function that takes an address and a size, and stores a GPU address at result.
func lock(c *Call, result uint64) uint64 {
	host := c.Args[0]
	p := c.Process.pins[host]
	if p == nil {
		p = &pins{held: map[uint64]int{}}
		c.Process.pins[host] = p
	}
	p.locks++
	// A shorter lock shares the longest one's record, if those pages are still there, so that records do not pile up.
	size := c.Args[1]
	if size != 0 && size < p.longest && c.Process.has(host+p.longest-1) {
		c.Args[1] = p.longest
	}
	status := c.Forward()
	if !Succeeded(status) {
		p.release(c)
		return status
	}
	p.longest = max(p.longest, c.Args[1])
	p.held[c.Word(result)]++
	return status
}

func unlock(c *Call) uint64 {
	p := c.Process.pins[c.Args[0]]
	if p == nil {
		return c.Forward()
	}
	return p.release(c)
}

// release ends one lock, and drops the references that the rest do not need.
func (p *pins) release(c *Call) (status uint64) {
	p.locks--
	keep := min(p.locks, 1)
	if keep == 0 {
		delete(c.Process.pins, c.Args[0])
	}
	var dropped []uint64 // listed first, since other threads' calls run during Invoke
	for address := range p.held {
		for ; p.held[address] > keep; p.held[address]-- {
			dropped = append(dropped, address)
		}
	}
	for _, address := range dropped {
		status |= c.Invoke(unlockName, address)
	}
	return status
}
