// Package fingerprint hashes plain data, so that two runs can tell whether they
// were given the same. It imports only the standard library, because jobs link it.
package fingerprint

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
)

// Sum is a SHA-256.
type Sum [sha256.Size]byte

func (s Sum) String() string { return hex.EncodeToString(s[:]) }

// Of hashes values that are made of booleans, integers, strings, pointers, slices,
// maps and structs. Unlike their JSON, it tells apart strings that are not UTF-8. An
// empty slice or map equals a nil one, as it does after a trip through gob.
func Of(values ...any) Sum { return sha256.Sum256(appendValue(nil, reflect.ValueOf(values))) }

func appendValue(to []byte, v reflect.Value) []byte {
	switch kind := v.Kind(); {
	case kind == reflect.Bool:
		return fmt.Append(to, v.Bool())
	case v.CanInt():
		return binary.AppendVarint(to, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(to, v.Uint())
	case kind == reflect.String:
		return append(binary.AppendUvarint(to, uint64(v.Len())), v.String()...)
	case kind == reflect.Pointer || kind == reflect.Interface:
		if v.IsNil() {
			return append(to, 0)
		}
		return appendValue(append(to, 1), v.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		to = binary.AppendUvarint(to, uint64(v.Len()))
		for i := range v.Len() {
			to = appendValue(to, v.Index(i))
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			to = appendValue(to, v.Field(i))
		}
	case kind == reflect.Map:
		var entries [][]byte
		for key, value := range v.Seq2() {
			entries = append(entries, appendValue(appendValue(nil, key), value))
		}
		slices.SortFunc(entries, bytes.Compare)
		to = append(binary.AppendUvarint(to, uint64(len(entries))), bytes.Join(entries, nil)...)
	default:
		panic("fingerprint: can't hash a " + v.Type().String())
	}
	return to
}

// Shape describes a type by its structure: the names and types of its fields, at
// any depth. Values that were encoded under one shape can't be read under another.
func Shape(t reflect.Type) string { return string(appendShape(nil, t, nil)) }

func appendShape(to []byte, t reflect.Type, within []reflect.Type) []byte {
	if to = fmt.Appendf(to, "%v %v(", t, t.Kind()); slices.Contains(within, t) {
		return append(to, ')')
	}
	switch within = append(within, t); t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			to = appendShape(fmt.Appendf(to, "%s %q ", field.Name, field.Tag), field.Type, within)
		}
	case reflect.Map:
		to = appendShape(appendShape(to, t.Key(), within), t.Elem(), within)
	case reflect.Array:
		to = appendShape(fmt.Append(to, t.Len()), t.Elem(), within)
	case reflect.Pointer, reflect.Slice:
		to = appendShape(to, t.Elem(), within)
	}
	return append(to, ')')
}
