// Package bridge tests what is relayed besides tools, between the official Go
// SDK's clients and servers of both eras.
package bridge
