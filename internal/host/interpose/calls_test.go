package interpose

import (
	"slices"
	"testing"
)

func TestTheStandInsOfSeveralToolsNest(t *testing.T) {
	var setup Setup
	var calls []string
	include := func(name string, f Function) {
		setup.Include(Setup{Forced: []string{name}, Functions: map[string]Function{"hipFree": func(c *Call) uint64 {
			calls = append(calls, name)
			return f(c)
		}}})
	}
	include("inner", func(*Call) uint64 { return 1 })
	include("middle", func(c *Call) uint64 { return c.Forward() + 10 })
	include("outer", func(c *Call) uint64 { return c.Forward() + c.Forward() })
	result := setup.Functions["hipFree"](new(Call))
	if want := []string{"outer", "middle", "inner", "middle", "inner"}; result != 22 || !slices.Equal(calls, want) || len(setup.Forced) != 3 {
		t.Errorf("got %d from the calls %q, with the settings %q", result, calls, setup.Forced)
	}
}
