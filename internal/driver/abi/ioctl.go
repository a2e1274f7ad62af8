// Package abi holds the structs and numbers of the amdgpu kernel driver's
// interface, as kfd_ioctl.h, drm.h and amdgpu_drm.h define them.
package abi

import "encoding/binary"

// The type bytes of the two families of ioctl.
const (
	TypeKFD = 'K'
	TypeDRM = 'd'
)

// Device numbers.
const (
	MajorKFD         = 240
	MajorDRM         = 226
	FirstRenderMinor = 128
)

// VendorAMD is the ID that PCI has for AMD.
const VendorAMD = 0x1002

// PageSize is the GPU's page size.
const PageSize = 4096

// Request is the number of an ioctl.
type Request uint32

// Number tells the request from others of its type.
func (r Request) Number() uint8 { return uint8(r) }

// Type is the family.
func (r Request) Type() uint8 { return uint8(r >> 8) }

// Size is the size of the caller's struct, which differs between versions.
func (r Request) Size() int { return int(r >> 16 & 0x3fff) }

// In reports whether the driver reads the struct.
func (r Request) In() bool { return r>>30&1 != 0 }

// Out reports whether the driver writes the struct.
func (r Request) Out() bool { return r>>31 != 0 }

// Encode gives the bytes of a struct of this package, or of a number or a slice of them.
func Encode(v any) []byte {
	data, err := binary.Append(nil, binary.LittleEndian, v)
	if err != nil {
		panic(err) // v's type has no fixed size
	}
	return data
}

// Decode fills in a struct. Like the kernel, it takes fields that data lacks as zero.
func Decode(data []byte, v any) {
	whole := make([]byte, binary.Size(v))
	copy(whole, data)
	if _, err := binary.Decode(whole, binary.LittleEndian, v); err != nil {
		panic(err) // v's type has no fixed size
	}
}
