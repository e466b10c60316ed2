// Package cluster tests the built binary as several nodes on one PostgreSQL, behind nginx.
package cluster
