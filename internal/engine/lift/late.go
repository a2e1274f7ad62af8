package lift

// A region makes all the checks of a block before its first change to memory. So it could not check an address
// that comes from a later load, as in a run of updates to a histogram. A new block begins at such an access.

// lateness says which of the values of the instructions so far need a load that follows a change.
type lateness struct {
	late    []bool // by ID
	changed bool
}

func (t *lateness) scan(values []value) {
	for _, v := range values[len(t.late):] {
		t.changed = t.changed || v.Op.Changes()
		t.late = append(t.late, t.changed && (v.Op.Accesses() || t.needs(v.Args...)))
	}
}

// needs says whether any of some values is late. Those of the current instruction have not been scanned.
func (t *lateness) needs(values ...value) bool {
	for _, v := range values {
		if v != nil && (int(v.ID) < len(t.late) && t.late[v.ID] || int(v.ID) >= len(t.late) && t.needs(v.Args...)) {
			return true
		}
	}
	return false
}
