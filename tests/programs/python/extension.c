/* A module that leaks in each way that one can. */
#include <Python.h>

void *volatile last;

static PyObject *lose_block(PyObject *self, PyObject *size) {
    (void)self;
    last = malloc(PyLong_AsSize_t(size)); // @block
    last = NULL;
    Py_RETURN_NONE;
}

static PyObject *lose_memory(PyObject *self, PyObject *size) {
    (void)self;
    last = PyMem_Malloc(PyLong_AsSize_t(size)); // @memory
    last = NULL;
    Py_RETURN_NONE;
}

static PyObject *lose_object(PyObject *self, PyObject *size) {
    (void)self;
    last = PyBytes_FromStringAndSize(NULL, PyLong_AsSize_t(size)); // @object
    last = NULL;
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"lose_block", lose_block, METH_O, NULL},
                                {"lose_memory", lose_memory, METH_O, NULL},
                                {"lose_object", lose_object, METH_O, NULL},
                                {0}};
static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "extension", .m_methods = methods,
                             .m_slots = slots};

PyMODINIT_FUNC PyInit_extension(void) { return PyModuleDef_Init(&module); }
