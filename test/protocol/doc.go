// Package protocol tests a whole gateway from outside, between fake clients and
// fake servers, by the bytes that each side sees.
//
// The quirks files hold what servers, clients and other gateways have been
// reported to do in the field.
package protocol
