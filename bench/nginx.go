package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// nginxConfig takes the upstream's address and the one to listen on. Every path
// is under the prefix, so the installed configuration is never touched.
const nginxConfig = `
daemon off;
pid nginx.pid;
lock_file nginx.lock;
error_log stderr;
worker_processes auto;
worker_rlimit_nofile 4096;
events { worker_connections 4096; }

http {
	access_log off;
	keepalive_requests 100000000;
	client_body_buffer_size 64k;

	client_body_temp_path body;
	proxy_temp_path proxy;
	fastcgi_temp_path fastcgi;
	scgi_temp_path scgi;
	uwsgi_temp_path uwsgi;

	upstream mcp {
		server %s;
		keepalive 2048;
		keepalive_requests 100000000;
	}
	server {
		listen %s reuseport backlog=4096;
		location / {
			proxy_pass http://mcp;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_buffering off;
			proxy_buffer_size 32k;
			proxy_buffers 8 32k;
		}
	}
}
`

// findNginx returns its path, or nothing.
func findNginx() string {
	// Debian installs it outside an ordinary user's PATH.
	for _, name := range []string{"nginx", "/usr/sbin/nginx"} {
		if program, err := exec.LookPath(name); err == nil {
			return program
		}
	}
	return ""
}

func nginxArgs(in *instance) ([]string, error) {
	config := filepath.Join(in.dir, "nginx.conf")
	err := os.WriteFile(config, fmt.Appendf(nil, nginxConfig, in.upstream.Addr(), in.addr), 0o600)
	return []string{"-p", in.dir, "-c", config, "-e", "stderr"}, err
}
