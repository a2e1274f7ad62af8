package serve

import "github.com/softwave-gpu/softwave"

// protocol changes whenever these messages do. python/src/softwave/_server.py has the same number.
const protocol = 1

// request is one line from the client. Op says which other fields count. The client picks the IDs of GPUs, modules and kernels.
type request struct {
	Op string `json:"op"` // hello, open, load, kernel, launch, profile, close or cancel
	ID int    `json:"id"` // of what is made, used or closed
	// Of is the GPU of a new module, or the module of a new kernel.
	Of int `json:"of"`
	// Name is that of a GPU's model or a kernel, and Path is a file to load or a folder for a profile.
	Name string `json:"name"`
	Path []byte `json:"path"`
	Code []byte `json:"code"`

	Options options         `json:"options"`
	Config  softwave.Config `json:"config"`
	Timeout float64         `json:"timeout"` // in seconds; zero for the default
	// Memory is the present size of the shared file, in which the Buffers lie.
	Memory  int        `json:"memory"`
	Buffers []buffer   `json:"buffers"`
	Args    []argument `json:"args"`
}

// options replace the defaults where they are not zero.
type options struct {
	Check    bool     `json:"check"`
	Tools    []string `json:"tools"`
	Suppress [][]byte `json:"suppress"`
	Profile  bool     `json:"profile"`
	Threads  int      `json:"threads"`
	Hardware *bool    `json:"hardware"`
	Seed     *uint64  `json:"seed"`

	ModelClock *bool `json:"model_clock"`
	Translate  *bool `json:"translate"`
}

// opened is the answer to open.
type opened struct {
	Properties softwave.Properties `json:"properties"`
	ModelClock bool                `json:"model_clock"`
}

type buffer struct {
	At       int    `json:"at"`
	Size     int    `json:"size"`
	ReadOnly bool   `json:"read_only"`
	Name     string `json:"name"`
	// Address, unless it is zero, is where kernels must see it.
	Address uint64 `json:"address"`
}

// argument is a value, a size of LDS, or else a pointer. A pointer with no buffer is null.
type argument struct {
	Value  []byte  `json:"value"`
	LDS    *uint32 `json:"lds"`
	Buffer *int    `json:"buffer"` // an index in Buffers
	Offset int     `json:"offset"`
	Type   string  `json:"type"`
}

// event is a line that comes before an answer.
type event struct {
	Event string `json:"event"` // stdout, stderr or notice
	Text  []byte `json:"text"`
}

// answer is the last line for each request but cancel.
type answer struct {
	Error string `json:"error,omitempty"`
	// Argument is the index of the one that an error is about.
	Argument *int            `json:"argument,omitempty"`
	Fault    *softwave.Fault `json:"fault,omitempty"`
	Value    any             `json:"value,omitempty"`
	Checked  bool            `json:"checked,omitempty"`
}
