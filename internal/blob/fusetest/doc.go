// Package fusetest gives tests on Linux a real mount that behaves like a network
// file system or a mounted object store.
package fusetest
