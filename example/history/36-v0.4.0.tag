Date: Mon, 2 Nov 2026 10:00:00 +0000

tallybook 0.4.0
