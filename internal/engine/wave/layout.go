package wave

import "unsafe"

// The indices of the words of Scalars.
const (
	VCC           = 106
	TTMP          = 108
	M0            = 124
	Discard       = 125
	Exec          = 126
	SCC           = 128
	Mode          = 129
	FlatScratch   = 130
	XnackMask     = 132
	Arrivals      = 134
	Settings      = 135
	Progress      = 136
	ScratchOffset = 137
	Exceptions    = 138
	Touched       = 139
	Resume        = 140
	StatusWord    = 142
	Number        = 143

	// LiftedWords is how many words, from the first, lifted instructions may read or write.
	LiftedWords = Resume
	// ScalarWords is the size of Scalars, and so the index of the first vector register's first lane.
	ScalarWords = 144
)

// Each line fails to compile unless a constant above is the offset of its field.
var (
	_ [4 * VCC]byte           = [unsafe.Offsetof(Scalars{}.VCC)]byte{}
	_ [4 * TTMP]byte          = [unsafe.Offsetof(Scalars{}.TTMP)]byte{}
	_ [4 * M0]byte            = [unsafe.Offsetof(Scalars{}.M0)]byte{}
	_ [4 * Discard]byte       = [unsafe.Offsetof(Scalars{}.Discard)]byte{}
	_ [4 * Exec]byte          = [unsafe.Offsetof(Scalars{}.Exec)]byte{}
	_ [4 * SCC]byte           = [unsafe.Offsetof(Scalars{}.SCC)]byte{}
	_ [4 * Mode]byte          = [unsafe.Offsetof(Scalars{}.Mode)]byte{}
	_ [4 * FlatScratch]byte   = [unsafe.Offsetof(Scalars{}.FlatScratch)]byte{}
	_ [4 * XnackMask]byte     = [unsafe.Offsetof(Scalars{}.XnackMask)]byte{}
	_ [4 * Arrivals]byte      = [unsafe.Offsetof(Scalars{}.Arrivals)]byte{}
	_ [4 * Settings]byte      = [unsafe.Offsetof(Scalars{}.Settings)]byte{}
	_ [4 * Progress]byte      = [unsafe.Offsetof(Scalars{}.Progress)]byte{}
	_ [4 * ScratchOffset]byte = [unsafe.Offsetof(Scalars{}.ScratchOffset)]byte{}
	_ [4 * Exceptions]byte    = [unsafe.Offsetof(Scalars{}.Exceptions)]byte{}
	_ [4 * Touched]byte       = [unsafe.Offsetof(Scalars{}.Touched)]byte{}
	_ [4 * Resume]byte        = [unsafe.Offsetof(Scalars{}.Resume)]byte{}
	_ [4 * StatusWord]byte    = [unsafe.Offsetof(Scalars{}.Status)]byte{}
	_ [4 * Number]byte        = [unsafe.Offsetof(Scalars{}.Number)]byte{}
	_ [4 * ScalarWords]byte   = [unsafe.Sizeof(Scalars{})]byte{}
)

// VectorWord is the index of the first lane of a vector register, in a wave of so many lanes.
func VectorWord(register uint32, lanes int) uint32 { return ScalarWords + register*uint32(lanes) }

// SpareScalars is how many 64-bit scalars compiled code can keep in a wave that is parked, beside its registers.
// They lie after the tools' words, and spare vectors follow them.
const SpareScalars = 512

// SpareVectors is how many of those a wave has whose spare words start at an index. It is eight more than it has registers.
func SpareVectors(first uint32, lanes int) int { return 8 + int(first-ScalarWords)/lanes }

// SpareWords is the size of them all.
func SpareWords(first uint32, lanes int) int {
	return 2*SpareScalars + SpareVectors(first, lanes)*lanes
}
