package launch

import (
	"cmp"
	"debug/dwarf"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ianlancetaylor/demangle"

	"github.com/softwave-gpu/softwave/internal/binary/codeobject"
)

// Parameter is what is known of one of a kernel's.
type Parameter struct {
	codeobject.Arg
	// Type is that of a number, or of what a pointer points to, such as f32. It is empty for any other, or if it is not known.
	Type string
}

// Parameters lists those that the caller gives. Their names and types come from OpenCL's metadata, a C++ name, or debug information.
func Parameters(o *codeobject.Object, k *codeobject.Kernel) (all []Parameter) {
	for _, a := range k.Args {
		if !a.Hidden() {
			all = append(all, Parameter{Arg: a})
			all[len(all)-1].learn(a.TypeName)
		}
	}
	if types := mangledTypes(k.Name); len(types) == len(all) {
		for i, name := range types {
			all[i].learn(name)
		}
	}
	var declared []codeobject.Variable
	if frames := o.Variables(k.Entry); len(frames) > 0 {
		declared = slices.DeleteFunc(frames[0], func(v codeobject.Variable) bool { return !v.Parameter })
		slices.SortFunc(declared, func(a, b codeobject.Variable) int { return cmp.Compare(a.Entry, b.Entry) })
	}
	if len(declared) == len(all) {
		for i, v := range declared {
			all[i].Name = cmp.Or(all[i].Name, v.Name)
			all[i].learn(typeName(v.Type))
		}
	}
	return all
}

var numberTypes = map[string]string{
	"char": "i8", "signed char": "i8", "short": "i16", "int": "i32", "long": "i64", "long long": "i64",
	"bool": "u8", "unsigned char": "u8", "unsigned short": "u16", "unsigned int": "u32", "unsigned long": "u64", "unsigned long long": "u64",
	"uchar": "u8", "ushort": "u16", "uint": "u32", "ulong": "u64",
	"half": "f16", "_Float16": "f16", "__half": "f16", "float": "f32", "double": "f64",
}

var qualifiers = strings.NewReplacer(" const", "", " volatile", "", " restrict", "")

// learn takes the type from its name in C, unless it is known already or does not fit the metadata.
func (p *Parameter) learn(name string) {
	name, pointer := strings.CutSuffix(qualifiers.Replace(name), "*")
	typ := numberTypes[name]
	if p.Type == "" && pointer == (p.Kind != "by_value") && (pointer || SizeOf(typ) == int(p.Size)) {
		p.Type = typ
	}
}

// SizeOf is the bytes of a type such as f32, or zero if there is no such type.
func SizeOf(typ string) int {
	if elementTypes[typ] == "" {
		return 0
	}
	width, _ := strconv.Atoi(typ[1:])
	return width / 8
}

func mangledTypes(symbol string) (names []string) {
	tree, _ := demangle.ToAST(symbol) // nil for a name of C
	if typed, ok := tree.(*demangle.Typed); ok {
		if function, ok := typed.Type.(*demangle.FunctionType); ok {
			for _, arg := range function.Args {
				names = append(names, demangle.ASTToString(arg, demangle.MaxLength(8)))
			}
		}
	}
	return names
}

// typeName names a number, or a pointer to one, through any typedefs and qualifiers.
func typeName(t dwarf.Type) (name string) {
	const deepest = 16 // corrupt DWARF may have a cycle
	for range deepest {
		switch inner := t.(type) {
		case *dwarf.TypedefType:
			t = inner.Type
		case *dwarf.QualType:
			t = inner.Type
		case *dwarf.PtrType:
			t, name = inner.Type, name+"*"
		case interface{ Basic() *dwarf.BasicType }:
			return fmt.Sprint(inner.Basic().Name, name)
		}
	}
	return ""
}
