Date: Mon, 3 Aug 2026 10:00:00 +0000

tallybook 0.3.0
