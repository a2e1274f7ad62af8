package codeobject

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

const maxDepth = 16

// unmarshalMessagePack goes by way of JSON, whose decoder checks ranges and names the field at fault.
func unmarshalMessagePack(data []byte, into any) error {
	tree, err := decodeValue(msgpack.NewDecoder(bytes.NewReader(data)), 0)
	if err != nil {
		return err
	}
	text, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	err = json.Unmarshal(text, into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("field %s cannot be a %s", wrong.Field, wrong.Value)
	}
	return err
}

// decodeValue allocates only for what it has read, whatever lengths the input claims.
func decodeValue(d *msgpack.Decoder, depth int) (any, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case depth > maxDepth:
		return nil, errors.New("it is nested too deeply")
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		fields := map[string]any{}
		n, err := d.DecodeMapLen()
		for ; n > 0 && err == nil; n-- {
			var key any // Tensile's own entries have numbers for keys
			if key, err = decodeValue(d, depth+1); err == nil {
				name := fmt.Sprint(key)
				if fields[name], err = decodeValue(d, depth+1); err != nil {
					err = fmt.Errorf("%.40q: %w", name, err)
				}
			}
		}
		return fields, err
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		var items []any
		n, err := d.DecodeArrayLen()
		for ; n > 0 && err == nil; n-- {
			var item any
			item, err = decodeValue(d, depth+1)
			items = append(items, item)
		}
		return items, err
	case msgpcode.IsExt(code):
		return nil, fmt.Errorf("unexpected MessagePack type %#x", code)
	}
	return d.DecodeInterfaceLoose()
}
