Date: Mon, 11 May 2026 10:00:00 +0000

tallybook 0.2.0
