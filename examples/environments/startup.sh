#!/bin/sh
mkdir -p /srv/www
hostname > /srv/www/index.html
systemd-run python3 -m http.server 80 --directory /srv/www
