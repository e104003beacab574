package(["src/stress_stack/runners"], scripts="export/scripts")
