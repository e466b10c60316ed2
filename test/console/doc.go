// Package console tests the web console in Chromium, against the built binary.
//
// A test finds controls by the words that a person sees, and works them with
// real clicks and keys. Any error in the browser's console fails it, and so
// does any violation of the content security policy.
//
// With TOOLWICKET_TEST_SCREENSHOTS naming a folder, each page that is inspected
// is also saved there: light and dark, wide and narrow.
package console
