package check

// Go inlines a method only if its package is imported, and engine.Call and engine.Addresses are aliases of this one's types.
import _ "github.com/softwave-gpu/softwave/internal/engine/interp"
