kiln_layer(tuner EXCEPT worker USES jit)

kiln_program(kiln-worker FOLDER worker FRONT worker/main.cpp LINKS kiln_tuner)
