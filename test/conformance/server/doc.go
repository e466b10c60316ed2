// Package server runs the official conformance suite against Toolwicket, with
// the Go SDK's fixture behind it.
package server
