package order

import "testing"

// The expected answers are the rules of streams and events in HIP's programming guide.
func TestWhatOrdersTwoPiecesOfWork(t *testing.T) {
	null, otherNull, perThread := Stream{}, Stream{Device: 1}, Stream{Thread: 7}
	a, b, nonBlocking := Stream{Handle: 1}, Stream{Handle: 2}, Stream{Handle: 3}
	const event = 9
	for name, c := range map[string]struct {
		first, second   Stream
		before, between func(m *Model)
		ordered         bool
	}{
		"one stream":                            {first: a, second: a, ordered: true},
		"two streams":                           {first: a, second: b},
		"a stream, then the null stream":        {first: a, second: null, ordered: true},
		"the null stream, then a stream":        {first: null, second: a, ordered: true},
		"non-blocking, then the null stream":    {first: nonBlocking, second: null},
		"the null stream, then non-blocking":    {first: null, second: nonBlocking},
		"the null streams of two devices":       {first: null, second: otherNull},
		"a thread's stream, then the null one":  {first: perThread, second: null, ordered: true},
		"the streams of two threads":            {first: perThread, second: Stream{Thread: 8}},
		"work in the null stream between":       {first: a, second: b, between: func(m *Model) { m.Submit(null) }, ordered: true},
		"an event":                              {first: a, second: b, between: func(m *Model) { m.Record(event, a); m.Wait(b, event) }, ordered: true},
		"an event that was recorded too soon":   {first: a, second: b, before: func(m *Model) { m.Record(event, a) }, between: func(m *Model) { m.Wait(b, event) }},
		"a wait before its event is recorded":   {first: a, second: b, between: func(m *Model) { m.Wait(b, event); m.Record(event, a) }},
		"the host waits for the event":          {first: a, second: b, between: func(m *Model) { m.Record(event, a); m.SawEvent(event) }, ordered: true},
		"the host waits for the stream":         {first: a, second: b, between: func(m *Model) { m.SawStream(a) }, ordered: true},
		"the host waits for the other stream":   {first: a, second: b, between: func(m *Model) { m.SawStream(b) }},
		"the host waits for the device":         {first: nonBlocking, second: b, between: func(m *Model) { m.SawDevice(0) }, ordered: true},
		"the host waits for another device":     {first: a, second: b, between: func(m *Model) { m.SawDevice(1) }},
		"a third stream passes the order along": {first: a, second: b, between: func(m *Model) { m.Join(nonBlocking, a); m.Join(b, nonBlocking) }, ordered: true},
	} {
		m := NewModel()
		m.Create(a, false)
		m.Create(b, false)
		m.Create(nonBlocking, true)
		if c.before != nil {
			c.before(m)
		}
		first := m.Submit(c.first)
		if c.between != nil {
			c.between(m)
		}
		second := m.Submit(c.second)
		if second.Follows(first) != c.ordered || second.Alone != c.ordered || first.Follows(second) {
			t.Errorf("%s: Follows gives %v, Alone %v, and the reverse %v", name, second.Follows(first), second.Alone, first.Follows(second))
		}
	}
}

func TestDoubtCoversOnlyWorkOnBothSidesOfTheCall(t *testing.T) {
	m := NewModel()
	submit := func(handle uint64) *Op { return m.Submit(Stream{Handle: handle}) }
	first, second := submit(1), submit(2)
	m.Doubt("hipStreamWaitValue32")
	third, fourth := submit(3), submit(4)
	got := [...]string{first.Doubt(second), first.Doubt(third), third.Doubt(first), third.Doubt(fourth)}
	if want := [...]string{"", "hipStreamWaitValue32", "hipStreamWaitValue32", ""}; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAGraphsNodesFollowOnlyTheirDependencies(t *testing.T) {
	m, s := NewModel(), Stream{Handle: 1}
	before := m.Submit(s)
	diamond := [][]int{{}, {0}, {0}, {1, 2}}
	first, second := m.SubmitGraph(s, diamond), m.SubmitGraph(s, diamond)
	after := m.Submit(s)
	if first[1].Follows(first[2]) || first[2].Follows(first[1]) || second[2].Follows(second[1]) || m.HostMayFollow(first[0]) {
		t.Error("the sides of a diamond are in order, or the host has waited")
	}
	if m.SawStream(s); !first[0].Follows(before) || !first[3].Follows(first[2]) || !second[0].Follows(first[2]) || !after.Follows(second[2]) || !m.HostMayFollow(second[2]) {
		t.Error("an edge, the stream or the wait gives no order")
	}
}
